"""The processes behind `holdback serve`."""
