"""Speed and memory measurements, and the NumPy twins that they share with the tests."""
