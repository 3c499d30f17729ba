# A single-pixel camera that films: a fast DMD, and a photodiode on an NI card.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices.
modulator:
  driver: alp4
  simulated: true
detector:
  driver: ni-daqmx
  simulated: true
  device: Dev1
  rate_hz: 200000

region:
  size: 32x32             # pixels, rows x columns

patterns:
  ratio: 0.2              # patterns per pixel in each frame

film:                     # leave this section out for a still image
  frames: 36
  interval_s: 0           # for a time lapse, the least time from one frame to the next
  cycle: 32               # the most frames before the patterns repeat; 1 shows the same ones in each

timing:
  settle_s: 0.0001        # wait after each trigger
  samples: 16             # ADC samples averaged in each reading

simulation:               # ignored by real devices
  clip: ball              # ball, pan, or a .npy or TIFF stack of pictures
  clip_rate_hz: 15        # its pictures in a second
  flaws:
    settling_s: 10e-6     # a quick amplifier
