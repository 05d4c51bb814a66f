"""The teacher and scores of Karakose and Bilgin (2020), plugged in as scorers."""
