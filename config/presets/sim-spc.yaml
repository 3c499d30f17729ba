# A single-pixel camera: a DMD and a photodiode.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the port.
modulator:
  driver: dlpc900
  simulated: true
detector:
  driver: serial-photodiode
  simulated: true
  port: COM3              # on Linux, such as /dev/ttyACM0

region:
  size: 128x128           # pixels, rows x columns
  # pitch: 8              # mirrors per pixel; by default the most that fit
  # top: 28               # the first mirror; by default the region is centred
  # left: 448

patterns:
  order: zigzag           # zigzag, cake-cutting, sequency, natural, scrambled, adaptive, fourier or raster
  ratio: 0.25             # patterns per pixel; leave it out to show them all
  pairs: true             # show each complement too, which cancels stray light
  # until: {seconds: 60}  # end early at a time budget; or {error: 0.05}, when the image's error is that small
  # file: masks.npy       # your own masks, shaped (count, rows, columns)

colour: grey              # grey, leds (the DMD's), filters (you are prompted) or channels (three photodiodes)

timing:
  settle_s: 0.0005        # wait after each trigger; calibration reports what the detector needs
  samples: 32             # ADC samples averaged in each reading
  # warm_up_s: 1800       # wait at most this long for a steady light; by default only before a long run

complements: auto         # the DMD inverts each block where that is faster and sound; or uploaded

view:
  flip_vertical: false
  flip_horizontal: false
  turn_degrees: 0         # anticlockwise, after the flips
  # pixel_size_um: 12.5   # of one pixel in the scene, for scale bars; or height x width

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  # field: {size: 128, pitch: 8}  # keeps the scene there, so that a smaller region zooms
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {adc_bits: 8, vignetting: 0.6}
