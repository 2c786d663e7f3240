from .graph import RegionGraph as RegionGraph
from .graph import region_graph as region_graph
from .methods import hierarchy as hierarchy
from .methods import segment as segment
from .sncut import SNcut as SNcut
from .tree import Hierarchy as Hierarchy
