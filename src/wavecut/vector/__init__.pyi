from .files import write_polygons as write_polygons
from .geometries import polygons as polygons
