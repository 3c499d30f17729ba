# A single-pixel camera: a projector, and a light sensor on a board with your own firmware. See docs/rigs/projector.md.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the port.
modulator:
  driver: screen
  simulated: true
  display: 1              # which of the computer's displays, from 0
detector:
  driver: serial-text
  simulated: true
  port: COM3              # on Linux, such as /dev/ttyACM0
  baud: 115200
  query: R                # the line that asks for a reading; leave it out if the board prints them without end
  # columns: light        # where a line has several numbers: a place from 1, a label, or a list such as [R, G, B]
  # setup: ["GAIN 16"]    # lines that are sent once, after the board has started
  full_scale: 1023        # the reading at which it clips

region:
  size: 32x32             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.5              # patterns per pixel; leave it out to show them all

timing:
  samples: 4              # for each pattern, spread over a frame of the projector; a quick board gives more

calibration:
  repeats: 1              # of each pattern on the white target

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
