# A single-pixel camera: a DMD or a projector, and a meter that answers a query. See docs/rigs/instruments.md.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the address.
modulator:
  driver: dlpc900         # or screen, for a projector
  simulated: true
detector:
  driver: pm100           # a Thorlabs PM100; `codedlight devices` shows its address
  simulated: true
  address: USB0::0x1313::0x8078::P0000001::INSTR
  wavelength_nm: 532
  # range_w: 0.00001      # a fixed range, above the light with all mirrors on

# A Keithley 2000 or 2100 behind an amplifier, and any other meter:
# detector: {driver: keithley, address: ..., range_v: 1, nplc: 1}
# detector: {driver: visa-meter, address: ..., setup: ["CONF:VOLT:DC 1"], query: "READ?"}

region:
  size: 32x32             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.5              # patterns per pixel; leave it out to show them all

timing:
  settle_s: 0.001         # wait after each pattern, for the meter's filter
  # samples: 8            # queries averaged in each reading; by default 1, or 4 under a projector

calibration:
  repeats: 1              # of each pattern on the white target

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {adc_bits: 16}
