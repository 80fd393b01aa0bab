package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"filippo.io/torchwood"
	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/tlog"
)

// checkTiles reads every leaf hash through the tiles, rebuilds the root from
// them with a second library, and returns the paths that it read.
func (r *remoteLog) checkTiles() (any, error) {
	indexes := make([]int64, r.tree.N)
	for i := range r.tree.N {
		indexes[i] = tlog.StoredHashIndex(0, i)
	}
	hashes, err := r.hashes().ReadHashes(indexes)
	if err != nil {
		return nil, err
	}
	factory := compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	leaves := factory.NewEmptyRange(0)
	for _, hash := range hashes {
		if err := leaves.Append(hash[:], nil); err != nil {
			return nil, err
		}
	}
	root, err := leaves.GetRootHash(nil)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(root, r.tree.Hash[:]) {
		return nil, errors.New("the tiles do not make the checkpoint's root")
	}
	return slices.Sorted(maps.Keys(r.tiles)), nil
}

// checkEntries returns every leaf, each checked against the checkpoint.
func (r *remoteLog) checkEntries() (any, error) {
	client, err := torchwood.NewClient(r)
	if err != nil {
		return nil, err
	}
	var entries []string
	// The client stops before a partial tile, unless it starts there.
	for int64(len(entries)) < r.tree.N {
		for _, entry := range client.Entries(context.Background(), r.tree, int64(len(entries))) {
			entries = append(entries, string(entry))
		}
		if err := client.Err(); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// checkProofs checks the JSON API's proofs between all the edges of the tree,
// taking leaf hashes and roots from the tiles. It returns how many it checked.
func (r *remoteLog) checkProofs() (any, error) {
	sizes, checked := edges(r.tree.N), 0
	roots := map[int64]tlog.Hash{}
	for i, size := range sizes {
		root, err := tlog.TreeHash(size, r.hashes())
		if err != nil {
			return nil, err
		}
		roots[size] = root
		tree := tlog.Tree{N: size, Hash: root}
		for _, older := range sizes[:i+1] {
			if err := r.checkInclusion(older-1, tree); err != nil {
				return nil, fmt.Errorf("inclusion of %d in %d: %w", older-1, size, err)
			}
			if err := r.checkConsistency(tlog.Tree{N: older, Hash: roots[older]}, tree); err != nil {
				return nil, fmt.Errorf("consistency of %d with %d: %w", older, size, err)
			}
			checked += 2
		}
	}
	return checked, nil
}

// edges lists the sizes up to n at which trees and tiles change shape.
func edges(n int64) []int64 {
	sizes := []int64{1, 2, 3, 7, 255, 256, 257, 65535, 65536, 65537, n / 3, n - 1, n}
	sizes = slices.DeleteFunc(sizes, func(size int64) bool { return size < 1 || size > n })
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

type hashList struct{ Hashes []hexBytes }

// forLibraries gives the list as each library takes it.
func (l hashList) forLibraries() (raw [][]byte, typed []tlog.Hash) {
	for _, hash := range l.Hashes {
		raw, typed = append(raw, hash), append(typed, tlog.Hash(hash))
	}
	return raw, typed
}

func (r *remoteLog) checkInclusion(index int64, tree tlog.Tree) error {
	leaf, err := r.hashes().ReadHashes([]int64{tlog.StoredHashIndex(0, index)})
	if err != nil {
		return err
	}
	var answer struct{ Inclusion hashList }
	if err := r.readJSON(fmt.Sprintf("inclusion?index=%d&size=%d", index, tree.N), &answer); err != nil {
		return err
	}
	raw, typed := answer.Inclusion.forLibraries()
	return errors.Join(
		tlog.CheckRecord(typed, tree.N, tree.Hash, index, leaf[0]),
		proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(index), uint64(tree.N), leaf[0][:], raw, tree.Hash[:]),
	)
}

func (r *remoteLog) checkConsistency(older, newer tlog.Tree) error {
	var answer hashList
	if err := r.readJSON(fmt.Sprintf("consistency?old=%d&new=%d", older.N, newer.N), &answer); err != nil {
		return err
	}
	raw, typed := answer.forLibraries()
	return errors.Join(
		tlog.CheckTree(typed, newer.N, newer.Hash, older.N, older.Hash),
		proof.VerifyConsistency(rfc6962.DefaultHasher, uint64(older.N), uint64(newer.N), raw, older.Hash[:], newer.Hash[:]),
	)
}
