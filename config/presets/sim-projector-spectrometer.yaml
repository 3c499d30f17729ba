# A spectral camera from a projector that lights the sample, and an Ocean spectrometer that looks at it.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, install the extras `ocean` and `screen`, and set `simulated: false` on both devices.
modulator:
  driver: screen
  simulated: true
  display: 1              # which of the computer's displays is the projector, from 0
detector:
  driver: ocean
  simulated: true
  exposure_s: 0.05        # whole frames of the projector: at 60 Hz a multiple of 0.016667
  range_nm: [435, 665]    # where the projector gives light
  binning: 32             # pixels averaged into one band, here about 11 nm
  # serial: FLMS12345     # by default the first on USB

region:
  size: 32x32             # pixels, rows x columns

patterns:
  order: zigzag           # all of them are shown; `ratio: 0.25` takes a quarter of the time

timing:
  samples: 1              # spectra averaged in each reading

calibration:
  repeats: 1              # each pattern takes a quarter of a second

simulation:               # ignored by real devices
  scene: astronaut        # a built-in picture, an image file, or a .npz with `cube` and `wavelengths_nm`
  seed: 0
  flaws:
    lamp: projector
    metered_s: 0.05       # the exposure for which the lamp is set
