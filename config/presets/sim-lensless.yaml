# A lensless camera: any diffuser or mask on a bare sensor, calibrated with a point on a screen.
camera: lensless
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the camera's pixel format.
modulator:                # only calibration needs it; leave it out to calibrate with a small lamp
  driver: screen
  simulated: true
  display: 0
detector:
  driver: pylon           # or any other area camera: mono, Bayer or RGB
  simulated: true
  pixel_format: BayerBG12
  exposure_s: 0.05        # for the sample, as long as will not clip; calibration finds its own

region:                   # the part of the screen that becomes the field of view
  size: 64x64             # rows x columns; only the area counts, since the sensor sets the image's pixels
  # pitch: 8              # screen pixels for each of those; by default the most that fit

frames: 16                # averaged in a capture
# binning: 2              # pixels to join each way; by default the image is at most 200 long
# crop: 200x200           # the part to keep, in the sensor's pixels; by default the region
# wide_scene: false       # quicker, if no light comes from beyond the image's edges

calibration:
  frames: 16              # averaged at each exposure
  longest_exposure_s: 2   # a point on a screen is dim
  # psf: point.png        # your own picture of a point, in place of measuring one

view:
  flip_vertical: false
  flip_horizontal: false
  turn_degrees: 0         # anticlockwise, after the flips

simulation:               # ignored by real devices
  scene: astronaut        # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {optics: mask, room_light: 0.3}
