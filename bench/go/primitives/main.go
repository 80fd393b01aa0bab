// Primitives prints the median microseconds of an Ed25519 signature and of a verification, over a
// message of a receipt's size, and of SHA-256 over a mebibyte. They are Go's, which stand in for
// AWS-LC's and BoringSSL's; Node.js's are much slower, and would flatter us.
package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"log"

	"agent-custody/bench/load"
)

const (
	samples      = 2000
	messageBytes = 2000
)

func main() {
	public, private, err := ed25519.GenerateKey(nil)
	load.Check(err)
	message := make([]byte, messageBytes)
	var signature []byte
	signing := load.Run(samples, 1, func(_, _ int) { signature = ed25519.Sign(private, message) })
	verifying := load.Run(samples, 1, func(_, _ int) {
		if !ed25519.Verify(public, message, signature) {
			log.Fatal("the signature does not verify")
		}
	})
	mebibyte := make([]byte, 1<<20)
	hashing := load.Run(samples/20, 1, func(_, _ int) { sha256.Sum256(mebibyte) })
	load.Print(map[string]float64{
		"signature":    signing.MedianMicros,
		"verification": verifying.MedianMicros,
		"hashMebibyte": hashing.MedianMicros,
	})
}
