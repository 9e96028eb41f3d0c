# Makes two layers for the Slurm in the folder $DEBS:
#   bare/    a repository that offers it, in place of Debian's
#   slurm/   over that, with it installed
open_layer bare "$IMAGES/bare"
mkdir merged/srv/folder
install -m 644 "$DEBS"/*.deb merged/srv/folder/
chroot merged sh -c 'cd /srv/folder && apt-ftparchive packages . >Packages && apt-ftparchive -o APT::FTPArchive::Release::Label=folder release . >../Release && mv ../Release .'
missing=
for package in $offered; do
	grep -qx "Package: $package" merged/srv/folder/Packages || missing="$missing $package"
done
if [ -n "$missing" ]; then
	echo "$DEBS lacks these packages:$missing" >&2
	exit 1
fi
echo 'deb [trusted=yes] file:/srv/folder ./' >merged/etc/apt/sources.list.d/folder.list
# The folder wins over Debian's Slurm, even if that is newer.
printf 'Package: *\nPin: release l=folder\nPin-Priority: 1001\n' >merged/etc/apt/preferences.d/folder.pref
go_online
# Strict pinning is off so that a library can come from testing.
apt merged install --download-only --solver 3.0 --no-strict-pinning $offered
# Debian 13's repository on the disk may already hold every dependency.
if ls merged/var/cache/apt/archives/*.deb >/dev/null 2>&1; then
	publish merged /srv/dependencies
	echo 'deb [trusted=yes] file:/srv/dependencies ./' >>merged/etc/apt/sources.list.d/folder.list
fi
go_offline
# This fails if the solver has fallen back on Debian's Slurm, and says what the folder's needs.
apt merged install --simulate $offered
close_layer

install_slurm "bare:$IMAGES/bare"
