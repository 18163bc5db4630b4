package sqlscan

// Compared reports whether the tokens from first to last stand beside a
// comparison, or are an item of the list after IN.
func (ts Tokens) Compared(first, last int) bool {
	before, after := ts.At(first-1), ts.At(last+1)
	if before.Is("(", ",") {
		open := first - 1
		for open > 0 && ts[open].Depth >= ts[first].Depth {
			open--
		}
		if ts.At(open - 1).Is("IN") {
			return after.Is(",", ")") && !ts[open+1].Is("SELECT")
		}
	}
	arrow := before.Is(">") && ts.At(first-2).Is("-", ">")
	return before.Is("=", "<", ">", "LIKE") && !arrow || after.Is("=", "<", ">", "!")
}
