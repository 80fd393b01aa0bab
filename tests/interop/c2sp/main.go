// Command c2sp reads a log with other people's implementations of the C2SP
// formats. It does no hashing or signature checking of its own.
//
//	c2sp open VKEY [WITNESS_VKEY...] <checkpoint
//	c2sp tiles|entries|proofs VKEY URL
//	c2sp ssh-agent SOCKET
//
// It prints what it accepted as JSON, or else why not, and exits with 1.
// $LOG_TOKEN is sent as a bearer token.
package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/transparency-dev/formats/log"
	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

func main() {
	result, err := run(os.Args[1:])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) (any, error) {
	checks := map[string]func(*remoteLog) (any, error){
		"tiles":   (*remoteLog).checkTiles,
		"entries": (*remoteLog).checkEntries,
		"proofs":  (*remoteLog).checkProofs,
	}
	switch {
	case len(args) >= 2 && args[0] == "open":
		signed, err := io.ReadAll(os.Stdin)
		if err != nil {
			return nil, err
		}
		return openCheckpoint(signed, args[1], args[2:])
	case len(args) == 2 && args[0] == "ssh-agent":
		return nil, serveAgent(args[1])
	case len(args) == 3 && checks[args[0]] != nil:
		remote, err := connect(args[1], args[2], os.Getenv("LOG_TOKEN"))
		if err != nil {
			return nil, err
		}
		return checks[args[0]](remote)
	}
	return nil, errors.New("usage: c2sp open|tiles|entries|proofs|ssh-agent ARGUMENTS")
}

// hexBytes is a hash as the log's JSON spells it.
type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type checkpoint struct {
	Origin string   `json:"origin"`
	Size   int64    `json:"size"`
	Root   hexBytes `json:"root"`
	// The Unix time at which each witness signed, by its name.
	Cosigned map[string]int64 `json:"cosigned"`
}

// openCheckpoint refuses a signature by anyone but the log and the witnesses.
func openCheckpoint(signed []byte, logKey string, witnessKeys []string) (*checkpoint, error) {
	verifier, err := note.NewVerifier(logKey)
	if err != nil {
		return nil, fmt.Errorf("the log's key: %w", err)
	}
	witnesses := make([]note.Verifier, len(witnessKeys))
	for i, key := range witnessKeys {
		if witnesses[i], err = cosig.NewVerifierForCosignatureV1(key); err != nil {
			return nil, fmt.Errorf("a witness's key: %w", err)
		}
	}
	parsed, extensions, opened, err := log.ParseCheckpoint(signed, verifier.Name(), verifier, witnesses...)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	if len(extensions) > 0 || len(opened.UnverifiedSigs) > 0 {
		return nil, errors.New("checkpoint: extension lines or unknown signers")
	}
	result := &checkpoint{parsed.Origin, int64(parsed.Size), parsed.Hash, map[string]int64{}}
	for _, signature := range opened.Sigs {
		if signature.Name == verifier.Name() {
			continue
		}
		at, err := cosig.CoSigV1Timestamp(signature)
		if err != nil {
			return nil, err
		}
		result.Cosigned[signature.Name] = at.Unix()
	}
	return result, nil
}
