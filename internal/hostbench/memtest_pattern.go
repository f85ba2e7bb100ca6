package hostbench

import "github.com/gpu-acceptance/appliance/internal/binding"

// pattern gives the word at index i the value base + i × stride. With a stride, no two words are alike,
// so a write that lands on another address is found.
type pattern struct {
	name         string
	base, stride uint64
}

// patternOf gives the pattern of a pass. Each odd pass has the inverse of the pass before.
func patternOf(seed uint64, pass int) pattern {
	pair := pass / 2
	key := binding.Random(seed, 2*pair)
	round := [...]pattern{
		{"random", key, binding.Random(seed, 2*pair+1) | 1},
		{"address", key, 8},
		{"checkerboard", 0x5555555555555555, 0},
		{"solid", 0, 0},
		{"one bit", 1 << (key % 64), 0},
	}
	p := round[pair%len(round)]
	if pass%2 == 1 {
		return pattern{"inverse " + p.name, ^p.base, -p.stride}
	}
	return p
}

func (p pattern) at(index int) uint64 { return p.base + uint64(index)*p.stride }

// fill writes the pattern to words, which begin at the index first.
func (p pattern) fill(first int, words []uint64) {
	value := p.at(first)
	for i := range words {
		words[i] = value
		value += p.stride
	}
}

// replace checks that words hold the pattern, and writes the next one over it. Each word is read once.
func (p pattern) replace(next pattern, first int, words []uint64, wrong func(i int, got uint64)) {
	for i := 0; i < len(words); i++ {
		same, got := replaceSame(words[i:], p.at(first+i), p.stride, next.at(first+i), next.stride)
		if i += same; i < len(words) {
			wrong(i, got)
			words[i] = next.at(first + i)
		}
	}
}

// replaceSame stops at the first wrong word, and gives its index and what was read there.
// It makes no call, so that its values stay in registers. Four words a turn make it a third faster.
//
//go:noinline
func replaceSame(words []uint64, want, wantStride, next, nextStride uint64) (same int, got uint64) {
	for ; same+4 <= len(words); same += 4 {
		four := (*[4]uint64)(words[same : same+4 : same+4])
		if got = four[0]; got != want {
			return same, got
		}
		four[0], want, next = next, want+wantStride, next+nextStride
		if got = four[1]; got != want {
			return same + 1, got
		}
		four[1], want, next = next, want+wantStride, next+nextStride
		if got = four[2]; got != want {
			return same + 2, got
		}
		four[2], want, next = next, want+wantStride, next+nextStride
		if got = four[3]; got != want {
			return same + 3, got
		}
		four[3], want, next = next, want+wantStride, next+nextStride
	}
	for ; same < len(words); same++ {
		if got = words[same]; got != want {
			return same, got
		}
		words[same], want, next = next, want+wantStride, next+nextStride
	}
	return same, 0
}
