package fixture

const first, second = 1, 2 // want "several assignments"

func pair() (int, int) { return 1, 2 }

func refused(a, b int, value any, queue chan int) {
	a, b = 1, 2                    // want "several assignments"
	a, b = b, a+b                  // want "several assignments"
	c, d := a, b                   // want "several assignments"
	var e, f = c, d                // want "several assignments"
	for i, j := e, f; i < j; i++ { // want "several assignments"
	}
	if a, b := b, a; a < b { // want "several assignments"
	}

	if a = 1; a > b { // want "head of an if"
	} else if a, b = pair(); a > b { // want "head of an if"
	}
	if a += 1; a > b { // want "head of an if"
	}
	if a++; a > b { // want "head of an if"
	}
	if queue <- a; a > b { // want "head of an if"
	}
	switch a--; a { // want "head of a switch"
	}
	switch value = a; value.(type) { // want "head of a switch"
	}
}

func allowed(a, b int, list []int, value any) {
	a, b = b, a
	list[a], list[b] = list[b], list[a]
	a, b = pair()
	var c, d = pair()
	if e, f := pair(); e+f > c+d {
	}
	switch e := a; e {
	}
	switch value.(type) {
	}
	for a = 0; a < b; a++ {
	}
}
