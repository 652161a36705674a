package frame

// A Signature identifies a collective call, and all those before it on its
// communicator. It goes with every piece of the call's data, and nothing is
// used unless its Digest equals the reader's own.
type Signature struct {
	Seq    uint64 // counts the communicator's collectives, from 1
	Digest uint64 // of Call and the Digest before
	Call   Call
}

// Set goes word by word, since copying a struct that was just written stalls the processor.
func (s *Signature) Set(seq, digest uint64, call *Call) {
	s.Seq, s.Digest, s.Call[0], s.Call[1], s.Call[2] = seq, digest, call[0], call[1], call[2]
}

// A Call is a collective and its arguments. Only package collective can read it.
type Call [3]uint64
