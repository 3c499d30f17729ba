# A FlatCam: a coded mask on a bare Bayer sensor, calibrated with a screen.
camera: flatcam
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the camera's pixel format.
modulator:                # only calibration needs it
  driver: screen
  simulated: true
  display: 0
detector:
  driver: pylon
  simulated: true
  pixel_format: BayerBG10 # raw, with 10 bits or more
  exposure_s: 0.05        # a whole number of the screen's frames, and short enough for white not to clip
  # serial: "40012345"    # if several USB cameras are plugged in; a GigE camera needs `address`

region:                   # the part of the screen that becomes the field of view
  size: 64x64             # pixels, rows x columns
  # pitch: 4              # screen pixels per pixel; by default the most that fit

frames: 8                 # averaged in a capture

calibration:
  frames: 2               # averaged for each stripe pattern; raise it if calibration says so
  pictures: 32            # shown to refine the matrices; 0 for stripes alone
  # picture_folder: photos  # your own pictures in place of the built-in ones

view:
  flip_vertical: false
  flip_horizontal: false
  turn_degrees: 0         # anticlockwise, after the flips

simulation:               # ignored by real devices
  scene: astronaut        # a built-in picture, bars, points or an image file
  # field: {size: 64, pitch: 16}  # keeps the scene there, so that a smaller region zooms
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {diffraction: 0.6, rotation_deg: 2}
