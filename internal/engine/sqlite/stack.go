package sqlite

import "github.com/ncruces/go-sqlite3"

// stackBytes is what a native program has. Only the part in use takes memory.
//
// SQLite is compiled to WebAssembly, and keeps its C stack in the same block of
// memory as its heap. The build reserves 64 KiB, which 333 terms of 1+1+… fill.
var stackBytes int32 = 8 << 20

const (
	// guardBytes is a whole number of pages on every system, and no frame is
	// large enough to step over it.
	guardBytes = 64 << 10
	// marginBytes lies between the heap and the guard, since strlen reads a
	// little past the end of a string.
	marginBytes = guardBytes
)

// enlargeStack moves the stack to a new block. Below it lies a guard, so that
// an overflow faults instead of overwriting the heap. Restore moves it back.
func enlargeStack(conn *sqlite3.Conn) (restore func(), err error) {
	// The driver shows the stack pointer only to an extension, so load an empty one.
	var env *sqlite3.ExtEnv
	load := func(e *sqlite3.ExtEnv) emptyExtension {
		env = e
		return emptyExtension{}
	}
	layout := func() (memorySize, memoryAlignment, tableSize, tableAlignment int64) {
		return marginBytes + guardBytes + int64(stackBytes), guardBytes, 0, 0
	}
	//nolint:staticcheck // its replacement needs Go 1.27
	if err := sqlite3.ExtensionInit(conn, load, layout); err != nil {
		return nil, err
	}
	guard := *env.X__memory_base() + marginBytes
	if err := forbidAccess(env.Buf[guard : guard+guardBytes]); err != nil {
		return nil, err
	}
	restore = env.StackMark()
	*env.X__stack_pointer() = guard + guardBytes + stackBytes
	return restore, nil
}

type emptyExtension struct{}

//nolint:revive // the driver's interface sets the name
func (emptyExtension) Xsqlite3_extension_init(_, _, _ int32) int32 { return 0 }
