package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/tlog"
)

// remoteLog is a log as of one verified checkpoint, and a torchwood.TileReader.
// Unlike torchwood's own, it sends a token and never retries.
type remoteLog struct {
	url, token string
	tree       tlog.Tree
	tiles      map[string][]byte // By path.
}

func connect(key, url, token string) (*remoteLog, error) {
	r := &remoteLog{url: url, token: token, tiles: map[string][]byte{}}
	signed, err := r.ReadEndpoint(context.Background(), "checkpoint")
	if err != nil {
		return nil, err
	}
	opened, err := openCheckpoint(signed, key, nil)
	if err != nil {
		return nil, err
	}
	r.tree = tlog.Tree{N: opened.Size, Hash: tlog.Hash(opened.Root)}
	return r, nil
}

func (r *remoteLog) ReadEndpoint(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: HTTP %d", path, response.StatusCode)
	}
	return io.ReadAll(response.Body)
}

func (r *remoteLog) ReadTiles(ctx context.Context, tiles []tlog.Tile) ([][]byte, error) {
	data := make([][]byte, len(tiles))
	for i, tile := range tiles {
		path := torchwood.TilePath(tile)
		if r.tiles[path] == nil {
			fetched, err := r.ReadEndpoint(ctx, path)
			if err != nil {
				return nil, err
			}
			r.tiles[path] = fetched
		}
		data[i] = r.tiles[path]
	}
	return data, nil
}

func (r *remoteLog) SaveTiles([]tlog.Tile, [][]byte) {}

// hashes reads from tiles, each of which it checks against the checkpoint.
func (r *remoteLog) hashes() tlog.HashReader {
	return torchwood.TileHashReaderWithContext(context.Background(), r.tree, r)
}

func (r *remoteLog) readJSON(path string, value any) error {
	body, err := r.ReadEndpoint(context.Background(), path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, value)
}
