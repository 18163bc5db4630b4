package mssql

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"readgate/internal/engine"
)

// The server sends hierarchyid, geometry and geography in the binary forms of
// [MS-SSCLRT]. These decoders write what ToString() does. What they do not
// know stays binary, so nothing is lost.

// labelForms are the encodings of one number of a path. Each x is a bit of its
// distance from the lowest.
var labelForms = []struct {
	bits   string
	lowest int64
}{
	{"01xx", 0}, {"100xx", 4}, {"101xxx", 8}, {"110xx0x1xxx", 16}, {"1110xxx0xxx0x1xxx", 80}, {"11110xxxxx0xxx0x1xxx", 1104},
	{"111110xxxxxxxxxxxxxxxxxxx0xxxxxx0xxx0x1xxx", 5200}, {"00111xxx", -8}, {"0010xx0x1xxx", -72},
	{"000110xxxxx0xxx0x1xxx", -4168}, {"000101xxxxxxxxxxxxxxxxxxx0xxxxxx0xxx0x1xxx", -4294971464},
	{"111111xxxxxxxxxxxxxx0xxxxxxxxxxxxxxxxxxxxx0xxxxxx0xxx0x1xxx", 4294972496},
	{"000100xxxxxxxxxxxxxx0xxxxxxxxxxxxxxxxxxxxx0xxxxxx0xxx0x1xxx", -281479271682120},
}

func hierarchyPath(data []byte) (string, bool) {
	var spelt strings.Builder
	for _, b := range data {
		fmt.Fprintf(&spelt, "%08b", b)
	}
	path := "/"
	for bits := spelt.String(); strings.Contains(bits, "1"); {
		number, length := label(bits)
		if length == 0 {
			return "", false
		}
		// One more bit ends the level; a number before a dot is stored one higher.
		if bits[length] == '1' {
			path += strconv.FormatInt(number, 10) + "/"
		} else {
			path += strconv.FormatInt(number-1, 10) + "."
		}
		bits = bits[length+1:]
	}
	return path, strings.HasSuffix(path, "/")
}

func label(bits string) (number int64, length int) {
	for _, form := range labelForms {
		distance, fits := int64(0), len(bits) > len(form.bits)
		for i := 0; fits && i < len(form.bits); i++ {
			if form.bits[i] == 'x' {
				distance = distance<<1 | int64(bits[i]-'0')
			} else {
				fits = form.bits[i] == bits[i]
			}
		}
		if fits {
			return form.lowest + distance, len(form.bits)
		}
	}
	return 0, 0
}

// The properties of a spatial value.
const (
	hasZ        = 1
	hasM        = 2
	singlePoint = 8
	singleLine  = 16
)

const maxShapeDepth = 128

var shapeNames = []string{"POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"}

// spatial is a value being read: points, figures that are runs of points, and
// shapes that are runs of figures or parents of the shapes after them.
type spatial struct {
	data    []byte
	broken  bool
	points  []string
	figures []int // the first point of each, then the number of points
	shapes  []shape
	written int // points; each belongs to one figure
}

type shape struct{ parent, figure, kind int }

// wellKnownText reads version 1 of the format, which has no arcs.
func wellKnownText(data []byte, latitudeFirst bool) (string, bool) {
	if len(data) < 6 || data[4] != 1 {
		return "", false
	}
	s, properties := &spatial{data: data[6:]}, data[5]
	switch {
	case properties&singlePoint != 0:
		s.readPoints(1, properties, latitudeFirst)
		s.figures, s.shapes = []int{0}, []shape{{-1, 0, 1}}
	case properties&singleLine != 0:
		s.readPoints(2, properties, latitudeFirst)
		s.figures, s.shapes = []int{0}, []shape{{-1, 0, 2}}
	default:
		s.readPoints(s.count(), properties, latitudeFirst)
		for range s.count() {
			s.take(1) // whether it is a hole, which its place also tells
			s.figures = append(s.figures, s.integer())
		}
		for range s.count() {
			s.shapes = append(s.shapes, shape{s.integer(), s.integer(), int(s.take(1)[0])})
		}
	}
	if s.figures = append(s.figures, len(s.points)); s.broken || len(s.data) > 0 || len(s.shapes) == 0 {
		return "", false
	}
	text, next := s.write(0, 0, true)
	return text, !s.broken && next == len(s.shapes)
}

func (s *spatial) take(n int) (taken []byte) {
	if len(s.data) < n {
		s.broken = true
		return make([]byte, n)
	}
	taken, s.data = s.data[:n], s.data[n:]
	return taken
}

func (s *spatial) integer() int { return int(int32(binary.LittleEndian.Uint32(s.take(4)))) }

func (s *spatial) count() int { return min(max(0, s.integer()), len(s.data)) }

func (s *spatial) coordinate() string {
	f := math.Float64frombits(binary.LittleEndian.Uint64(s.take(8)))
	if math.IsNaN(f) {
		return "NULL"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func (s *spatial) readPoints(count int, properties byte, latitudeFirst bool) {
	for ; count > 0 && !s.broken; count-- {
		x, y := s.coordinate(), s.coordinate()
		if latitudeFirst {
			x, y = y, x
		}
		s.points = append(s.points, x+" "+y)
	}
	for _, dimension := range []byte{hasZ, hasM} {
		for i := range s.points {
			if properties&dimension != 0 {
				s.points[i] += " " + s.coordinate()
			} else if properties&hasM != 0 {
				s.points[i] += " NULL"
			}
		}
	}
}

// write returns the text of shape i, and the shape after its last descendant.
func (s *spatial) write(i, depth int, named bool) (text string, next int) {
	own, next := s.shapes[i], i+1
	if own.kind < 1 || own.kind > len(shapeNames) || depth > maxShapeDepth {
		s.broken = true
		return "", next
	}
	name := shapeNames[own.kind-1]
	var parts []string
	for next < len(s.shapes) && s.shapes[next].parent == i {
		text, next = s.write(next, depth+1, name == "GEOMETRYCOLLECTION")
		parts = append(parts, text)
	}
	if parts == nil && own.figure >= 0 {
		parts = s.figuresOf(i, name == "POLYGON")
	}
	if text = "(" + strings.Join(parts, ", ") + ")"; parts == nil {
		text = "EMPTY"
	}
	return engine.When(named, name+" ") + text, next
}

func (s *spatial) figuresOf(i int, rings bool) (texts []string) {
	end := len(s.figures) - 1
	for _, later := range s.shapes[i+1:] {
		if later.figure >= 0 {
			end = min(end, later.figure)
			break
		}
	}
	for figure := s.shapes[i].figure; figure < end; figure++ {
		first, last := s.figures[figure], s.figures[figure+1]
		if first != s.written || first >= last || last > len(s.points) {
			s.broken = true
			return nil
		}
		s.written = last
		texts = append(texts, engine.When(rings, "(")+strings.Join(s.points[first:last], ", ")+engine.When(rings, ")"))
	}
	return texts
}
