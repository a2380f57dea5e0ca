"""The web app and the JSON API of a saved shop."""
