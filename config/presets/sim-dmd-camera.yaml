# A single-pixel camera: a DMD, and an industrial camera whose pixels are summed as the bucket.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the producer.
modulator:
  driver: dlpc900         # or alp4, for a ViALUX board
  simulated: true
detector:
  driver: genicam         # or pylon, micro-manager or pi-camera, each with its own settings
  simulated: true
  # producer: C:/Program Files/Maker/GenTL/maker_u3v.cti   # `codedlight devices` lists those that are installed
  pixel_format: Mono12    # leave it out for the camera's deepest raw format
  exposure_s: 0.01        # whole periods of any mains flicker
  # size: 256x256         # from the sensor's corner; a small frame is quicker

summing:
  area: {top: 0, left: 0, bottom: 1, right: 1}   # the part of the frame that is summed, in shares of it

region:
  size: 32x32             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.5              # patterns per pixel; leave it out to show them all

colour: grey              # grey, leds, filters, or channels with a Bayer format

calibration:
  repeats: 1

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {hot_pixels: 0.01, highlight: 5}
