# Turns new mount and UTS namespaces into a newly installed machine, and holds them open.
# Arguments: its name, a directory for its disk, the virtual environment, paths that it needs.
set -eu
name=$1 disk=$2 environment=$3
shift 3
hostname "$name"

# What the commands write in these stays in this namespace.
mkdir "$disk/layers" "$disk/lib" "$disk/home"
mount -t tmpfs tmpfs "$disk/layers"
cd "$disk/layers"
cp /etc/hosts hosts
for top in etc opt; do
    mkdir $top $top-work
    mount -t overlay overlay -o "lowerdir=/$top,upperdir=$PWD/$top,workdir=$PWD/$top-work" /$top
done
cp hosts /etc/hosts
rm -rf /etc/kafkalite /opt/kafkalite
mkdir -p /etc/systemd/system
ln -s "$environment" /opt/kafkalite
mount --bind ../lib /var/lib
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=755 tmpfs /var/log

# Python or the checkout may be in a home directory, which the units' user cannot enter. An empty
# directory takes its place, with only those paths in it.
for path; do
    mkdir -p "kept$path"
    mount --bind "$path" "kept$path"
done
for path; do
    parent=$path
    while parent=$(dirname "$parent") && [ "$parent" != / ]; do
        if [ -n "$(find "$parent" -maxdepth 0 ! -perm -o+x 2>/dev/null)" ]; then
            mount -t tmpfs -o mode=755 tmpfs "$parent"
        fi
    done
    if [ ! -e "$path" ]; then
        mkdir -p "$path"
        mount --no-canonicalize --bind "kept$path" "$path"
    fi
done

echo installed
exec sleep infinity
