# A dense binary sensor: one-bit pixels (jots), each with its own threshold.
camera: binary
sample: ""                # free text, kept in the run file

detector:
  driver: virtual-jots
  simulated: true
  rows: 640               # of jots
  columns: 640
# To play recordings instead:
#   driver: replay
#   format: spad512       # photon-cube, swissspad2-half, swissspad2-full or spad512
#   path: sample.bin      # a file or a folder
#   dark: capped.bin      # optional, for calibration
#   flats: [dim.bin, medium.bin, bright.bin]

sensor:
  oversampling: 5         # jots along each side of a pixel
  psf_sigma: 2.5          # the blur of the lens, in jots
  thresholds:             # a tile for this range of photons; for a SPAD array leave it out, and all are 1
    low: 1
    high: 10              # up to 100000
    # file: tile.npy      # your own tile, in place of the range

frames: 4                 # leave it out to play a whole recording
# frames_per_image: 2     # makes a time series

calibration:
  frames: 1000            # in the dark, and at each level of the flat field

view:
  flip_vertical: false
  flip_horizontal: false
  turn_degrees: 0         # anticlockwise, after the flips

simulation:               # ignored by recordings
  scene: camera           # a built-in picture, bars, points or an image file
  photons: [0, 10]        # per jot and frame at black and at white; for high dynamic range try [1, 100000]
  seed: 0                 # draws the sensor's flaws
  flaws: {}               # such as {wrong_thresholds: 0.5, hot_jots: 0.02}
