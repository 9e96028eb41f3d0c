# Makes a signed repository in /srv/schedmd, and prints its public key. It holds Debian's slurmd under
# the names of SchedMD's packages, which bring no user and no folders.
mkdir -p /srv/schedmd /tmp/debian
cd /tmp/debian

repack() {
	name=$1 depends=$2
	shift 2
	mkdir -p "$name/DEBIAN"
	for package in "$@"; do
		apt-get -qq download "$package"
		dpkg-deb --fsys-tarfile "$package"_*.deb | tar --extract --directory "$name" --exclude ./var
		version=$(dpkg-deb --field "$package"_*.deb Version)
		depends=$depends,$(dpkg-deb --field "$package"_*.deb Depends)
	done
	rm -rf "$name/usr/lib/sysusers.d" "$name/usr/lib/tmpfiles.d"
	# Debian gives these their plain names with update-alternatives.
	for program in "$name"/usr/sbin/*-wlm; do [ ! -e "$program" ] || mv "$program" "${program%-wlm}"; done
	cat >"$name/DEBIAN/control" <<EOF
Package: $name
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: Muster
Depends: $(echo "$depends" | tr , '\n' | grep -v -E '^ ?slurm(d|-wlm|-client)' | paste -s -d ,)
Description: Stands in for SchedMD's package
EOF
	dpkg-deb --build -Znone "$name" /srv/schedmd >&2
}
repack slurm-smd libc6 slurm-wlm-basic-plugins slurm-wlm-jwt-plugin
repack slurm-smd-client slurm-smd slurm-client
repack slurm-smd-slurmd slurm-smd slurmd

apt-get -qq -y install gpg gpg-agent >&2
gpg --quiet --batch --passphrase '' --quick-generate-key site ed25519 sign never
cd /srv/schedmd
apt-ftparchive packages . >Packages
apt-ftparchive release . | gpg --clearsign >/tmp/InRelease
mv /tmp/InRelease .
gpg --export --armor
