package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
)

// SiteList is the file that lists which files in its folder are the site's.
const SiteList = ".muster-site-files"

// keptPrefix starts the name of the copy of a file that a site file has replaced. The original is put back when the
// site file is removed.
const keptPrefix = "/.before-muster."

func listedSiteFiles(h host.Host, dir string) []string {
	list, _ := h.ReadFile(dir + "/" + SiteList)
	return slices.DeleteFunc(strings.Fields(string(list)), func(name string) bool { return sitefiles.CheckName(name) != nil })
}

// ReadFiles returns Slurm's files in a folder. A missing file is returned as empty.
func ReadFiles(h host.Host, dir string) (files conffile.Files) {
	for i, name := range conffile.Names {
		data, _ := h.ReadFile(dir + "/" + name)
		files[i] = string(data)
	}
	files[conffile.SlurmConf] = conffile.WithoutTrailer(files[conffile.SlurmConf])
	site := sitefiles.Files{}
	for _, name := range listedSiteFiles(h, dir) {
		if data, err := h.ReadFile(dir + "/" + name); err == nil {
			site[name] = string(data)
		}
	}
	return files.WithSite(site)
}

// WriteFiles puts Slurm's files in a folder, and removes the site's files that are no longer among them.
func WriteFiles(h host.Host, dir string, files conffile.Files) error {
	site := files.Site()
	before := listedSiteFiles(h, dir)
	names := slices.Sorted(maps.Keys(site))
	if len(before) == 0 && len(names) == 0 {
		return writeOwnFiles(h, dir, files)
	}
	// Every site file is checked before the first write, so that a bad name changes nothing.
	var checked []host.File
	for _, name := range names {
		file, err := siteFile(h, dir, name, site[name], files[conffile.SlurmConf])
		if err != nil {
			return err
		}
		checked = append(checked, file)
	}
	if err := keepOriginals(h, dir, names, before); err != nil {
		return err
	}
	// A file is listed before it is written. If the hook is killed in between, a later pass can still remove the file.
	if err := writeSiteList(h, dir, slices.Concat(before, names)); err != nil {
		return err
	}
	for _, file := range checked {
		if _, err := h.WriteFile(file); err != nil {
			return err
		}
	}
	if err := writeOwnFiles(h, dir, files); err != nil {
		return err
	}
	if err := restoreOriginals(h, dir, site, before); err != nil {
		return err
	}
	return writeSiteList(h, dir, names)
}

// writeOwnFiles writes the files that the charm renders.
func writeOwnFiles(h host.Host, dir string, files conffile.Files) error {
	for i, name := range conffile.Names {
		if _, err := h.WriteFile(host.File{Path: dir + "/" + name, Data: []byte(files[i])}); err != nil {
			return err
		}
	}
	return nil
}

func writeSiteList(h host.Host, dir string, names []string) error {
	sorted := slices.Sorted(slices.Values(names))
	text := strings.Join(slices.Compact(sorted), "\n")
	_, err := h.WriteFile(host.File{Path: dir + "/" + SiteList, Data: []byte(text)})
	return err
}

// keepOriginals copies each file that a new site file is about to replace. before lists the site's files so far.
func keepOriginals(h host.Host, dir string, names, before []string) error {
	for _, name := range names {
		if slices.Contains(before, name) {
			continue
		}
		if err := mirror(h, dir+"/"+name, dir+keptPrefix+name); err != nil {
			return err
		}
	}
	return nil
}

// restoreOriginals removes each file in before that the site no longer has, and puts back the file that it replaced.
func restoreOriginals(h host.Host, dir string, site sitefiles.Files, before []string) error {
	for _, name := range before {
		if site[name] != "" {
			continue
		}
		if err := mirror(h, dir+keptPrefix+name, dir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

// mirror copies a file with its mode and owner. If the source does not exist, it removes the target.
func mirror(h host.Host, from, to string) error {
	info, statErr := h.FS.Stat(from)
	if errors.Is(statErr, fs.ErrNotExist) {
		_, err := h.RemoveFile(to)
		return err
	}
	data, readErr := h.ReadFile(from)
	if err := cmp.Or(statErr, readErr); err != nil {
		return err
	}
	_, err := h.WriteFile(host.File{Path: to, Data: data, Mode: info.Mode().Perm(), Owner: ownerOf(info)})
	return err
}

// SetFallback makes [conffile.FallbackDir] hold these files, or removes it if they are empty.
func SetFallback(h host.Host, files conffile.Files) error {
	const dir = conffile.FallbackDir
	none := files == conffile.Files{}
	if none && !machine.Exists(h, dir) {
		return nil
	}
	if !none && ReadFiles(h, dir) == files {
		return nil
	}
	// A fallback without slurm.conf counts as none, so that file is removed first and written last.
	if _, err := h.RemoveFile(dir + "/slurm.conf"); err != nil {
		return err
	}
	if err := h.FS.RemoveAll(dir); err != nil {
		return fmt.Errorf("cannot remove %s: %w", dir, err)
	}
	if none {
		return nil
	}
	return WriteFiles(h, dir, files)
}
