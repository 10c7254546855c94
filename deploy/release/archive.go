package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"time"
)

// packedAt is every file's time, so that the same sources give the same archive.
var packedAt = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	name string
	mode int64
	data []byte
}

// readAll reads the files under dir that match a pattern.
func readAll(dir, pattern string) (files []file, err error) {
	tree := os.DirFS(dir)
	names, err := fs.Glob(tree, pattern)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	return files, nil
}

// pack makes a .tar.gz that unpacks into one directory.
func pack(dir string, files []file) ([]byte, error) {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	packer := tar.NewWriter(compressed)
	for _, f := range files {
		if err := packer.WriteHeader(&tar.Header{Name: dir + "/" + f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: packedAt}); err != nil {
			return nil, err
		}
		if _, err := packer.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(packer.Close(), compressed.Close())
	return archive.Bytes(), err
}
