"""Series from users' CSV files and ping logs."""
