# Makes three layers for a virtual machine:
#   hypervisor/   for the container that runs it: qemu, and Debian's cloud kernel to start
#   guest/        for its disk: what a container gets from the host
#   nfs/          for the disk of a file server
open_layer hypervisor "$IMAGES/bare"
go_online
# The guest's disk has no modules, so the initial RAM disk loads all that it needs.
mkdir -p merged/etc/initramfs-tools/conf.d
printf '%s\n' virtio_pci virtio_blk virtio_net virtiofs ext4 nfsv4 nfsd >merged/etc/initramfs-tools/modules
printf 'MODULES=list\nRESUME=none\n' >merged/etc/initramfs-tools/conf.d/lab
apt merged -o Dpkg::Options::=--force-confold install qemu-system-x86 virtiofsd initramfs-tools zstd linux-image-cloud-amd64
go_offline

units=merged/etc/systemd/system
cat >merged/usr/local/bin/run-guest <<EOF
#!/bin/sh -eu
shares=
for dir in $SHARED /home/$JOB_USER; do
	tag=\$(basename \$dir)
	/usr/libexec/virtiofsd --shared-dir=\$dir --socket-path=/run/\$tag.sock --cache=never --sandbox=none --inode-file-handles=never &
	until [ -S /run/\$tag.sock ]; do sleep 0.1; done
	shares="\$shares -chardev socket,id=\$tag,path=/run/\$tag.sock -device vhost-user-fs-pci,chardev=\$tag,tag=\$tag"
done
# The disk keeps what the guest has written to it. A power cut loses what is still in the guest's memory.
exec qemu-system-x86_64 -machine q35,memory-backend=ram -accel tcg -smp 2 -nodefaults -display none -serial stdio \\
	-object memory-backend-memfd,id=ram,size=2G,share=on -device virtio-rng-pci \$shares \\
	-drive file=/srv/guest.img,format=raw,if=virtio,cache=unsafe \\
	-netdev tap,id=lan,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=lan,mac=\$GUEST_MAC,romfile= \\
	-kernel /vmlinuz -initrd /initrd.img \\
	-append "root=/dev/vda rw console=ttyS0 quiet mitigations=off net.ifnames=0 systemd.setenv=GUEST_PREFIX=\$GUEST_PREFIX"
EOF
chmod 755 merged/usr/local/bin/run-guest
cat >$units/guest.service <<'EOF'
[Service]
PassEnvironment=GUEST_PREFIX GUEST_MAC
ExecStart=/usr/local/bin/run-guest
StandardOutput=journal+console
[Install]
WantedBy=multi-user.target
EOF
# Commands share one connection, since an emulated processor is slow to make a new one.
cat >$units/guest-ssh.service <<'EOF'
[Unit]
StartLimitIntervalSec=0
[Service]
PassEnvironment=GUEST_ADDRESS
RuntimeDirectory=guest
ExecStart=ssh -N -M -S /run/guest/ssh -o ConnectTimeout=20 ${GUEST_ADDRESS}
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
EOF
chroot merged systemctl enable guest guest-ssh
close_layer

open_layer guest "$IMAGES/bare"
mkdir merged$SHARED
cp merged/root/.ssh/id_ed25519.pub merged/root/.ssh/authorized_keys
echo 'MaxSessions 100' >merged/etc/ssh/sshd_config.d/lab.conf
printf '%s %s virtiofs defaults\n' "$(basename $SHARED)" $SHARED "$JOB_USER" "/home/$JOB_USER" >merged/etc/fstab
cat >$units/lan.service <<'EOF'
[Unit]
Before=network.target network-online.target
Wants=network.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip address add ${GUEST_PREFIX} dev eth0
ExecStart=ip link set eth0 up
[Install]
WantedBy=multi-user.target
EOF
chroot merged systemctl enable lan
chroot merged systemctl mask serial-getty@ttyS0.service getty@tty1.service getty-static.service ldconfig.service
close_layer

open_layer nfs "$IMAGES/bare"
go_online
apt merged install nfs-kernel-server
go_offline
close_layer
