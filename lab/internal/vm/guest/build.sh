#!/usr/bin/env bash
# Builds the guest's kernel, initramfs and root tree from Debian 12's packages.
# Usage: build.sh DIRECTORY. Nothing is done if the directory is up to date.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
out=$1
host_packages=(qemu-system-x86 iproute2 kmod e2fsprogs cpio)
guest_packages=(busybox-static containerd runc containernetworking-plugins mount
	iptables libip4tc2 libip6tc2 libxtables12 libmnl0 libnetfilter-conntrack3 libnfnetlink0 libnftnl11)
# The order is that of their dependencies.
boot_modules=(virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk)

if ! command -v apt-get >/dev/null || [[ $(id -u) != 0 || $(uname -m) != x86_64 ]]; then
	echo "The VM lane needs root on Debian 12 for amd64. To test another cluster, run make e2e-cluster." >&2
	exit 1
fi

if ! type qemu-system-x86_64 ip depmod mkfs.ext4 cpio &>/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${host_packages[@]}"
fi

cmp -s "$here/build.sh" "$out/built-by" && exit 0
echo "Building the guest in $out, once"
rm -rf "$out"/{built-by,debs,root,initramfs,busybox}
mkdir -p "$out"/{debs,root,initramfs,busybox/bin}
cd "$out"

apt-get update -qq
kernel_package=$(apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2 }')
kernel=${kernel_package#linux-image-}
(cd debs && apt-get download -qq -o APT::Sandbox::User=root "$kernel_package" "${guest_packages[@]}")
for deb in debs/*.deb; do dpkg -x "$deb" root; done
mv "root/boot/vmlinuz-$kernel" vmlinuz
rm -rf debs root/{boot,usr/share,usr/bin/containerd-shim,usr/bin/containerd-shim-runc-v1}
depmod -b root "$kernel"

cp root/bin/busybox busybox/bin/
for applet in $(busybox/bin/busybox --list | grep -vx busybox); do ln -s busybox "busybox/bin/$applet"; done
cp -a busybox/bin root/busybox
ln -sf /busybox/sh root/bin/sh
mkdir -p root/{dev,etc,proc,run,sbin,sys,tmp,var/log}
ln -sf /busybox/modprobe root/sbin/modprobe
for name in {ip,ip6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "root/usr/sbin/$name"; done

# The other libraries come from the host, which is the same release.
{ ldd root/bin/*mount root/usr/{bin/containerd*,sbin/runc,sbin/xtables-nft-multi,lib/cni/*} 2>/dev/null || true; } |
	awk '$1 !~ /:$/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u |
	while read -r library; do install -D "$library" "root$library"; done

# Debian's kernel has ext4 built in, but not the driver of the disk.
cp -a busybox/bin initramfs/
mkdir initramfs/{dev,root}
for module in "${boot_modules[@]}"; do cp "$(find root/lib/modules -name "$module.ko")" initramfs/; done
cat >initramfs/init <<INIT
#!/bin/sh
mount -t devtmpfs dev /dev
for module in ${boot_modules[*]}; do insmod /\$module.ko; done
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /root
exec switch_root /root /init
INIT
chmod +x initramfs/init
(cd initramfs && find . | cpio --quiet -o -H newc) >initrd
rm -r initramfs

cp "$here/build.sh" built-by
