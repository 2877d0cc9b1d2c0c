# Valid in both Pythons.
def half(n):
    return n / 2


if __name__ == "__main__":
    print(half(7))
