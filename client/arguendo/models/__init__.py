"""Using a saved model: showing it, predicting with it and scoring it."""
