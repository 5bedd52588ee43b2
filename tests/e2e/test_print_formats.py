"""The C in ftrace's print formats, sound and unsound."""

from harness import Case
from tracedat import Machine

FIELDS = [("int x", 8, 4, 1), ("u8 bytes[2 + 2]", 12, 4, 0), ("struct pair both", 16, 3, 0)]


class PrintFormats(Case):
    def printed(self, print_formats):
        """Each with x = 6."""
        machine, body = Machine(), b"\6\0\0\0\1\2\3\4ab\0"
        for number, text in enumerate(print_formats):
            machine.define("test", "e", number + 1, FIELDS, text)
        ring = machine.ring((number, machine.payload(number + 1, body)) for number in range(len(print_formats)))
        text = self.server.export(self.server.upload(machine.file(ring))["id"], "text").decode()
        return [line.partition(" e:")[2].strip() for line in text.splitlines()[1:]]

    def test_arguments_have_the_values_that_c_gives_them(self):
        cases = {
            '"%d", REC->x & (1 | 8)': "0",
            '"%d", REC->x - 2 - 1': "3",
            '"%d", 1 + REC->x * 2 << 1': "26",
            '"%s", REC->x == 6 ? "six" : REC->x == 7 ? "seven" : "other"': "six",
            '"%s", !REC->x ? "none" : "some" "thing"': "something",
            '"%d %d", (u8)-REC->x, (REC)->bytes[1 + 1]': "250 3",
            "\"%c%d\", REC->x ? 'y' : 'n', sizeof(u16) + sizeof(REC->both)": "y5",
            '"%s", (char *)&REC->both': "ab",
            '"%s", __print_flags(REC->x, "|", {1 << UNKNOWN, "?"}, {(1UL << 1), "B"}, {-1, ((void *)0)}, {})': "B|0x4",
            '"%s", __print_symbolic(REC->x - 6, {1 / 0, "zero"})': "zero",
        }
        self.assertEqual(dict(zip(cases, self.printed(cases))), cases)

    def test_a_malformed_one_costs_only_the_text(self):
        arguments = ["(" * 100000, "-" * 100000 + "1", "1|" * 100000 + "1", "1?1:" * 100000 + "1", "REC->", "REC->y"]
        arguments += ['__print_symbolic(REC->x, {1 %, "a"})', "__print_flags(", "__get_str()", "sizeof(", "1 ? 2", "'"]
        texts = [f'"%d", {argument}' for argument in arguments] + ['"%d"', '"%d', ""]
        self.assertEqual([line.split()[0] for line in self.printed(texts)], ["x=6"] * len(texts))
