"""FlatCam: a separable mask on a Bayer sensor."""
