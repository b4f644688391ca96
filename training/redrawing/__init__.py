"""The steps of `training.plots.redraw`. Lengths are in metres and areas in square metres throughout."""
