"""The pages of the app. Cells only wire views to the library."""
