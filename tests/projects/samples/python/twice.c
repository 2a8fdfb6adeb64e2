#include <Python.h>

static PyObject *twice(PyObject *module, PyObject *number)
{
	(void)module;
	return PyNumber_Add(number, number);
}

PyMODINIT_FUNC PyInit_twice(void);

PyMODINIT_FUNC PyInit_twice(void)
{
	static PyMethodDef methods[] = { { "twice", twice, METH_O }, {} };
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "twice", NULL, 0, methods };

	return PyModule_Create(&module);
}
