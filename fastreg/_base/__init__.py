"""What every other package needs: types, errors, the memory budget, threads and progress."""
