from .default import superpixels as superpixels
from .fms_superpixels import fms as fms
from .slic_superpixels import slic as slic
from .tiled.labels import TiledLabels as TiledLabels
