# Follows the manual's recipe and example. Draws in threads and in forked
# children while the parent holds a block, and prints every ID.
import signal, sys


def draw(count):
    ids = [orders.next() for _ in range(count)]
    for id in ids:
        os.write(1, b"%d\n" % id)


sys.stdout.flush()
draw(99)
threads = [threading.Thread(target=draw, args=[2000]) for _ in range(4)]
for thread in threads:
    thread.start()
children = []
for _ in range(2):
    if (pid := os.fork()) == 0:
        signal.alarm(60)  # a child that inherits a held lock would wait for ever
        draw(900)
        os._exit(0)
    children.append(pid)
draw(98)
for thread in threads:
    thread.join()
assert all(os.waitpid(pid, 0)[1] == 0 for pid in children)

# By default, redis-py wraps a pipeline in MULTI and EXEC.
print(*client(os.getpid()).pipeline().incr("order").incr("ordered:order").execute(), sep="\n")
