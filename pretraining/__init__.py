"""Makes the weights of the hourly forecaster's two gates, from synthetic series alone."""
