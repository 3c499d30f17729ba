# LiSens: a projector shows stripes, and each column of a camera's frame is summed as one pixel of a line sensor.
camera: lisens
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the producer.
modulator:
  driver: screen
  simulated: true
  display: 1              # the projector, as a second display
detector:
  driver: genicam         # or webcam, pylon, micro-manager or pi-camera, each with its own settings
  simulated: true
  # producer: C:/Program Files/Maker/GenTL/maker_u3v.cti   # `codedlight devices` lists those that are installed
  exposure_s: 0.0167      # it is rounded to whole frames of the projector

summing:
  area: {top: 0, left: 0, bottom: 1, right: 1}   # the part of the frame that is summed, in shares of it
  line: across            # the projector's columns lie across the frame; or down, for a camera on its side

region:
  size: 128x128           # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 1                # patterns per row

colour: grey              # grey, leds (the projector's colours) or filters

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {}
