# A lensless Raspberry Pi camera: a diffuser such as double-sided tape lies a few mm from the bare sensor.
# A small white lamp calibrates it, such as a phone's torch behind a pinhole. Calibration asks for each step.
camera: lensless
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false`. Capture on the Pi; any computer can reconstruct the run.
detector:
  driver: pi-camera
  simulated: true
  camera: 0               # which of the Pi's cameras
  exposure_s: 0.05        # for the sample, as long as will not clip; calibration finds its own
  # size: 1520x2028       # rows x columns; a binned mode is quicker, and makes smaller files

frames: 16                # averaged in a capture
# binning: 2              # pixels to join each way; by default the image is at most 200 long
# crop: 1000x1000         # the part to keep, in the sensor's pixels; by default all
# wide_scene: false       # quicker, if no light comes from beyond the image's edges

calibration:
  frames: 16              # averaged at each exposure
  longest_exposure_s: 2
  # psf: point.png        # your own picture of a point, in place of measuring one

view:
  flip_vertical: false
  flip_horizontal: false
  turn_degrees: 0         # anticlockwise, after the flips

simulation:               # ignored by real devices
  scene: astronaut        # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {field: 0.75}    # such as {optics: mask, room_light: 0.3}
