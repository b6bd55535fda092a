#!/bin/sh
# Prints the path of a Python that can install mpiga, or says what to install.
wanted=$(cat "$(dirname "$0")/../.python-version")
probe="import sys, ensurepip; assert sys.version_info >= tuple(map(int, '$wanted'.split('.'))); print(sys.executable)"

# Inside the clone, pyenv would refuse every other version if it lacks the wanted one.
cd /
"python$wanted" -c "$probe" 2>/dev/null && exit
PYENV_VERSION=$wanted "python$wanted" -c "$probe" 2>/dev/null && exit
python3 -V 2>/dev/null | grep -q " $wanted\." && python3 -c "$probe" 2>/dev/null && exit

# h5py has no wheel for a newer Python, so pip builds it against HDF5's headers.
if [ -n "${HDF5_DIR:-}" ] || pkg-config --exists hdf5 2>/dev/null; then
    python3 -c "$probe" 2>/dev/null && exit
fi
echo "mpiga: install Python $wanted with its venv module; or, for a newer Python, pkg-config and HDF5's headers (libhdf5-dev)" >&2
exit 1
