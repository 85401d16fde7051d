"""What every part needs: arrays, kernels and threads, workers, progress and safe writing."""
