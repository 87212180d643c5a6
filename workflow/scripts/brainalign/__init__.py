"""How well do transformer language models predict human fMRI?"""

__version__ = "0.2.0"
