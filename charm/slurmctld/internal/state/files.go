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

// SiteList names the site's files in a folder.
const SiteList = ".muster-site-files"

// keptPrefix starts the name of a file that was there before a site file took its place. It returns when that goes.
const keptPrefix = "/.before-muster."

func listedSiteFiles(h host.Host, dir string) []string {
	list, _ := h.ReadFile(dir + "/" + SiteList)
	return slices.DeleteFunc(strings.Fields(string(list)), func(name string) bool { return sitefiles.CheckName(name) != nil })
}

// ReadFiles returns Slurm's files in a folder. One that is missing is empty.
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
	write := func(name, text string) error {
		_, err := h.WriteFile(host.File{Path: dir + "/" + name, Data: []byte(text)})
		return err
	}
	var steps []func() error
	list := func(names []string) {
		if len(before)+len(site) > 0 {
			steps = append(steps, func() error {
				return write(SiteList, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\n"))
			})
		}
	}
	for _, name := range names {
		if !slices.Contains(before, name) {
			steps = append(steps, func() error { return mirror(h, dir+"/"+name, dir+keptPrefix+name) })
		}
	}
	// A file is listed before it is written, so that no kill leaves one that nothing would remove.
	list(slices.Concat(before, names))
	for _, name := range names {
		file, err := siteFile(h, dir, name, site[name], files[conffile.SlurmConf])
		if err != nil {
			return err
		}
		steps = append(steps, func() error {
			_, err := h.WriteFile(file)
			return err
		})
	}
	for i, name := range conffile.Names {
		steps = append(steps, func() error { return write(name, files[i]) })
	}
	for _, name := range before {
		if site[name] == "" {
			steps = append(steps, func() error { return mirror(h, dir+keptPrefix+name, dir+"/"+name) })
		}
	}
	list(names)
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// mirror makes one file a copy of another, or removes it if there is no other.
func mirror(h host.Host, from, to string) error {
	info, err := h.FS.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = h.RemoveFile(to)
		return err
	}
	data, readErr := h.ReadFile(from)
	err = cmp.Or(err, readErr)
	if err == nil {
		_, err = h.WriteFile(host.File{Path: to, Data: data, Mode: info.Mode().Perm(), Owner: ownerOf(info)})
	}
	return err
}

// SetFallback makes [conffile.FallbackDir] hold these files, or removes it if they are empty.
func SetFallback(h host.Host, files conffile.Files) error {
	const dir = conffile.FallbackDir
	none := files == conffile.Files{}
	if none && !machine.Exists(h, dir) || !none && ReadFiles(h, dir) == files {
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
