# A spectral camera: a DMD that triggers an Avantes spectrometer. A calibrated image is a cube of reflectances.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices.
modulator:
  driver: alp4            # or dlpc900
  simulated: true
detector:
  driver: avantes
  simulated: true
  trigger: true           # the DMD's trigger is wired to it; with false the computer paces the patterns
  exposure_s: 0.01        # as long as the white target allows without clipping
  range_nm: [430, 690]    # where the lamp gives light; leave it out to keep all
  binning: 48             # pixels averaged into one band, here about 12 nm
  # library: C:\AvaSpecX64-DLL\avaspecx64.dll

region:
  size: 64x64             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.5              # patterns per pixel; leave it out to show them all

timing:
  settle_s: 0.0001        # from the trigger to the exposure
  samples: 1              # spectra averaged in each reading; with a trigger there is one

simulation:               # ignored by real devices
  scene: astronaut        # a built-in picture, an image file, or a .npz with `cube` and `wavelengths_nm`
  seed: 0
  flaws:
    lamp: led             # halogen, led or projector
    metered_s: 0.01       # the exposure for which the lamp is set
