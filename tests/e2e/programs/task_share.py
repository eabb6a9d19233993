"""Prints the threads and MiB that a pickled task takes in this process: task_share.py FILE"""

import pickle
import sys
from pathlib import Path

conf = pickle.loads(Path(sys.argv[1]).read_bytes()).connect().conf
print(conf.get("shoal.threads"), conf.get("shoal.memory.limit"))
