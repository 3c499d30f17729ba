# LiSens: a DMD, a cylindrical lens and a line sensor. The sensor runs across the columns of the region.
camera: lisens
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the port.
modulator:
  driver: dlpc900         # or screen
  simulated: true
detector:
  driver: tcd1304         # or pylon-line
  simulated: true
  port: COM3              # on Linux, such as /dev/ttyACM0
  exposure_s: 0.01        # the white target must not clip

region:
  size: 128x128           # pixels, rows x columns
  # pitch: 8              # mirrors per pixel; by default the most that fit
  # top: 28               # the first mirror; by default the region is centred
  # left: 448

patterns:
  order: sequency         # coarse to fine, or scrambled
  ratio: 0.5              # patterns per row; leave it out to show them all
  pairs: true             # show each complement too, which cancels stray light
  # file: masks.npy       # your own codes, shaped (count, rows)

colour: grey              # grey, leds (the modulator's) or filters (you are prompted)

timing:
  settle_s: 0.0005        # wait after each pattern appears
  samples: 4              # frames of the sensor averaged in each reading

view:
  flip_vertical: false
  flip_horizontal: false
  turn_degrees: 0         # anticlockwise, after the flips

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  # field: {size: 128, pitch: 8}  # keeps the scene there, so that a smaller region zooms
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {tilt_degrees: 1, blur: 0.5}
