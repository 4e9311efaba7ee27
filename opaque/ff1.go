package opaque

import (
	"crypto/subtle"
	"encoding/binary"
	"math/bits"
	"sync"
)

const rounds = 10

// ff1 is algorithms 7 and 8 of NIST SP 800-38G for one key, tweak, radix and length.
// The letters P, Q, u, v, b and d are the standard's. Where it has strings of digits, this
// code has integers. slowFF1 in the tests follows the standard line by line.
//
// A value is split into two halves, and each round adds a CBC-MAC of one half to the other.
// Here each half is below 2^32, which allows two short cuts:
//
//   - A round needs only the first 8 bytes of its MAC (d = 8).
//   - Only the last 5 bytes of the MAC's input ever change. So every block but the last is
//     encrypted once, in newFF1, and a round costs one AES block.
type ff1 struct {
	aes         func(dst, src []byte)
	left, right modulus // radix^u and radix^v

	// The input of the MAC's last AES call, as two big-endian words. Each round XORs its
	// number and a half into lo.
	hi, lo     uint64
	roundShift uint // the round number sits just above the half's b bytes
}

type block = [16]byte

// A block that is handed to crypto/aes escapes to the heap. This pool saves that
// allocation. Nothing is carried over from one use of a block to the next.
var scratch = sync.Pool{New: func() any { return new(block) }}

func newFF1(key Key, tweak string, radix, length int) ff1 {
	u := length / 2
	f := ff1{aes: key.encrypt, left: newModulus(radix, u), right: newModulus(radix, length-u)}
	b := (bits.Len64(f.right.n-1) + 7) / 8
	f.roundShift = uint(8 * b)

	// P, then Q: the tweak, zeros up to a whole block, the round number, the half.
	input := make([]byte, 16+(len(tweak)+1+b+15)/16*16)
	copy(input, []byte{1, 2, 1, 0, 0, byte(radix), rounds, byte(u)})
	binary.BigEndian.PutUint32(input[8:], uint32(length))
	binary.BigEndian.PutUint32(input[12:], uint32(len(tweak)))
	copy(input[16:], tweak)
	for ; len(input) > 16; input = input[16:] {
		f.aes(input, input)
		subtle.XORBytes(input[16:32], input[16:32], input[:16])
	}
	f.hi, f.lo = binary.BigEndian.Uint64(input), binary.BigEndian.Uint64(input[8:])
	return f
}

// size is the number of values that f permutes, from 0 up.
func (f *ff1) size() uint64 { return f.left.n * f.right.n }

// encrypt maps the values below size onto themselves.
func (f *ff1) encrypt(x uint64) uint64 {
	buf := scratch.Get().(*block)
	a, b := f.right.divide(x)
	// Each pass makes two rounds, so that the halves need not change places.
	for i := uint64(0); i < rounds; i += 2 {
		a = f.left.add(a, f.left.reduce(f.round(buf, i, b)))
		b = f.right.add(b, f.right.reduce(f.round(buf, i+1, a)))
	}
	scratch.Put(buf)
	return a*f.right.n + b
}

// decrypt undoes encrypt.
func (f *ff1) decrypt(x uint64) uint64 {
	buf := scratch.Get().(*block)
	a, b := f.right.divide(x)
	for i := uint64(rounds); i > 0; i -= 2 {
		b = f.right.add(b, f.right.n-f.right.reduce(f.round(buf, i-1, a)))
		a = f.left.add(a, f.left.n-f.left.reduce(f.round(buf, i-2, b)))
	}
	scratch.Put(buf)
	return a*f.right.n + b
}

// round returns the first 8 bytes of round i's MAC.
func (f *ff1) round(buf *block, i, half uint64) uint64 {
	binary.BigEndian.PutUint64(buf[:], f.hi)
	binary.BigEndian.PutUint64(buf[8:], f.lo^(i<<f.roundShift)^half)
	f.aes(buf[:], buf[:])
	return binary.BigEndian.Uint64(buf[:])
}

// A modulus divides by n by multiplying with its reciprocal (Barrett reduction), which is
// faster than the processor's division. Its methods use a mask in place of an if, since
// a branch on a pseudorandom value would often be mispredicted.
type modulus struct {
	n          uint64
	reciprocal uint64 // 2^64 / n
}

func newModulus(radix, exponent int) modulus {
	n := uint64(1)
	for range exponent {
		n *= uint64(radix)
	}
	reciprocal, _ := bits.Div64(1, 0, n)
	return modulus{n, reciprocal}
}

func (m modulus) divide(x uint64) (quotient, remainder uint64) {
	// q is the quotient, or one too low. If it is exact, the remainder is below n, and
	// taking another n from it borrows.
	q, _ := bits.Mul64(x, m.reciprocal)
	r, exact := bits.Sub64(x-q*m.n, m.n, 0)
	return q + 1 - exact, r + (m.n & -exact) // adds n back if exact is 1
}

func (m modulus) reduce(x uint64) uint64 {
	_, r := m.divide(x)
	return r
}

// add returns x + y mod n, given that x + y < 2n.
func (m modulus) add(x, y uint64) uint64 {
	r, borrow := bits.Sub64(x+y, m.n, 0)
	return r + (m.n & -borrow) // adds n back if borrow is 1
}
