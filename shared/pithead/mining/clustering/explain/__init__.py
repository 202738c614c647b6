"""What every clustering says about itself: profiles, outliers, quality, a verdict and a picture."""
