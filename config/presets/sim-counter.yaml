# A single-pixel camera for faint light: a DMD, and a photon detector on an NI counter.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices.
modulator:
  driver: dlpc900
  simulated: true
detector:
  driver: ni-counter      # an X Series or a CompactDAQ device
  simulated: true
  device: Dev1
  input: PFI8             # the detector's pulses
  trigger_input: PFI0     # the modulator's trigger
  exposure_s: 0.1         # how long each sample counts

photons:                  # `photons: true` says of any other detector that it counts photons
  dead_time_s: 25e-9      # from the detector's data sheet

region:
  size: 64x64             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.25             # patterns per pixel; leave it out to show them all

timing:
  settle_s: 0.0001        # wait after each trigger
  samples: 1              # a reading is the mean of these, so with one it is a number of photons

simulation:               # ignored by real devices
  scene: camera
  flaws:
    count_rate_hz: 10e6   # at full-scale light; try 1e4
    dark_rate_hz: 100
    dead_time_s: 25e-9
