"""Reads a fuzzer's bytes as a series of decisions, so that most inputs get past the first check."""


class Choices:
    """Once the bytes run out, every choice is the first."""

    def __init__(self, data):
        self._data = data
        self._position = 0

    def __bool__(self):
        return self._position < len(self._data)

    def take(self, size):
        self._position += size
        return self._data[self._position - size : self._position].ljust(size, b"\0")

    def below(self, limit):
        return int.from_bytes(self.take(1 if limit <= 256 else 3)) % limit

    def pick(self, options):
        return options[self.below(len(options))]

    def one_in(self, odds):
        return self.below(odds) == odds - 1

    def blob(self):
        return self.take(self.pick([1, 0, 3, 8, 20]))

    def integer(self, bits, usual=(0, 1, -1, 2, 0, 1, 3, -2)):
        if not self.one_in(5):
            return self.pick(usual)
        top = 2 ** (bits - 1)
        return self.pick(
            [top - 1, -top, top - 2, int.from_bytes(self.take(bits // 8), signed=True)]
        )

    def damage(self, data):
        data = bytearray(data)
        for _ in range(1 + self.below(3)):
            start = self.below(len(data) + 1)
            match self.below(4):
                case 0:
                    data[start : start + 1] = self.take(1)
                case 1:
                    data[start : start + 4] = self.integer(32).to_bytes(4, signed=True)
                case 2:
                    data[start : start + self.below(9)] = self.blob()
                case 3:
                    del data[start:]
        return data
