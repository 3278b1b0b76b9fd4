"""Commissioning: is the configuration right for what the machine sends?"""
