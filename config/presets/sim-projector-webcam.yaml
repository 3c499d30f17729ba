# A single-pixel camera: a projector lights the scene, and a webcam that looks at the scene is summed as the bucket.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices. `codedlight devices` lists the webcams.
modulator:
  driver: screen
  simulated: true
  display: 1              # the projector, as a second display
detector:
  driver: webcam
  simulated: true
  device: 0
  exposure_s: 0.0167      # it is rounded to whole frames of the projector
  # gain: 0               # in the webcam's own units; lower it if the picture clips

summing:
  area: {top: 0, left: 0, bottom: 1, right: 1}   # the part of the frame that is summed, in shares of it
  tone_curve: auto        # measured and undone; or a gamma, such as 2.2

region:
  size: 32x32             # pixels, rows x columns. A webcam reads about three patterns a second

patterns:
  order: zigzag
  ratio: 0.5              # patterns per pixel; leave it out to show them all

colour: channels          # the webcam's red, green and blue; or grey

calibration:
  repeats: 1

simulation:               # ignored by real devices
  scene: astronaut        # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {hot_pixels: 0.01, highlight: 5}
