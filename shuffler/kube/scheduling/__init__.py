"""Reads pods, nodes and volumes into the values of `shuffler.api.scheduling`."""
